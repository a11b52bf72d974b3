"""`python mixed.py iterative|cholesky FILE FORMULA` prints the seconds that GPBoost's fit takes, and its deviance.

GPBoost has no REML, so this is its maximum likelihood fit, which is the same work.
"""

import re
import sys
import time

import gpboost
import pandas as pd

method, path, formula = sys.argv[1:]
frame, groups = pd.read_csv(path), re.findall(r"\| (\w+)", formula)
fixed = frame.drop(columns=["y", *groups]).assign(intercept=1.0)
start = time.perf_counter()
model = gpboost.GPModel(group_data=frame[groups].to_numpy(), matrix_inversion_method=method)
model.fit(frame["y"].to_numpy(), fixed.to_numpy(float))
print(time.perf_counter() - start, 2 * model.get_current_neg_log_likelihood())
