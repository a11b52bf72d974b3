"""The words that result files use, written as `plain` leaves them."""

import re
import unicodedata


def plain(text: object) -> str:
    """Lower case words, without accents or punctuation."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", str(text).casefold()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", letters))


def _meanings(**words: str) -> dict[str, str]:
    return {word.strip(): meaning for meaning, listed in words.items() for word in listed.split(",")}


LEGS = _meanings(
    swim="swim, swimming, schwimmen, natation, natacion, nuoto, natacao, zwemmen",
    bike="bike, biking, cycle, cycling, rad, radfahren, velo, cyclisme, bici, ciclismo, fietsen",
    run="run, running, lauf, laufen, course a pied, cap, carrera a pie, corsa, corrida, lopen",
)
TRANSITIONS = _meanings(
    t1="t1, t 1, trans 1, trans1, transition 1, transition1, wechsel 1",
    t2="t2, t 2, trans 2, trans2, transition 2, transition2, wechsel 2",
)
# Where a file has several totals, the first of these counts. The empty name is a header that says only "time".
TOTALS = ("chip", "net", "netto", "total", "gesamt", "gesamtzeit", "endzeit", "finish", "", "gun", "brutto")
LABELS = _meanings(
    race="race",
    bib="bib, bib no, bib number, startnummer, dossard, dorsal",
    name="name, athlete, nom, nombre",
    sex="sex, gender, geschlecht, sexe, sexo",
    status="status, finish status, finisher status, statut, estado",
)
# Columns that may mark an elite athlete, and the words that do.
DIVISIONS = {"field", "division", "div", "category", "cat", "age group", "class", "wave"}
ELITE = {"elite", "elites", "pro", "pros", "professional", "mpro", "fpro", "wpro", "melite", "felite", "profi"}
# Columns in which a word such as DNF may stand for a rank.
PLACES = {"place", "pos", "position", "rank", "overall", "overall rank", "platz", "rang", "pl"}

# A row that starts with one of these sums up the others.
SUMMARIES = ("total", "totals", "grand total", "sum", "average", "avg", "mean", "median", "summe", "moyenne")

TIME_WORDS = {"time", "split", "leg", "duration", "zeit", "temps", "tiempo", "tempo", "tijd"}
DISTANCE_WORDS = {"distance", "dist", "length"}

STATUSES = _meanings(
    finished="finished, finisher, finish, fin, ok, complete, completed, classified",
    dnf="dnf, did not finish, abandon, abd, ab, aufgegeben, retired, ret, otl, lap, lapped",
    dns="dns, did not start, non partant, np, nicht gestartet, withdrawn",
    dq="dq, dsq, disq, disqualified, disqualifie, disqualifiziert",
)
MISSING = {"", "na", "n a", "nan", "nat", "null", "none"}
UNKNOWN = MISSING | {"unknown", "unk", "unclear", "missing", "unbekannt", "inconnu", "desconocido"}
# Matched as typed, since Na and Nan are names.
NO_NAME = {"", "-", "--", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"}
ANSWERS = _meanings(
    yes="1, 1.0, 1.00, true, t, yes, y, wahr, ja, vrai, oui, verdadero, si, sí, sì, vero, verdadeiro, sim, waar",
    no="0, 0.0, 0.00, false, f, no, n, falsch, nein, faux, non, falso, não, onwaar, nee",
)
SEXES = _meanings(
    M="m, male, man, men, h, homme, hombre, mannlich",
    F="f, female, woman, women, w, femme, mujer, weiblich",
    X="x",
)
