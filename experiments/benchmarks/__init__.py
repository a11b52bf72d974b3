"""These scripts time fairjax beside its peers on the same cores."""
