"""The words that result files use, written as `plain` leaves them.

Each list runs through English, German, French, Spanish, Italian, Portuguese, Dutch and Polish.
"""

import functools
import re
import unicodedata


def plain(text: object) -> str:
    """Return lower case words, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", str(text).casefold().replace("ł", "l"))
    return " ".join(re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c))))


@functools.lru_cache(4096)
def heading(header: str) -> str:
    """Return a header as `plain` leaves it, with words that were run together set apart."""
    return plain(spaced(header[:200]))


def spaced(header: str) -> str:
    """Return a header with a space wherever words were run together, as in `firstRun`, `T1Time` or `chiptime`."""

    def split(word: re.Match[str]) -> str:
        if word[0].lower() in _WHOLE:
            return word[0]
        return " ".join(_pieces(word[0])) or _CAMEL_CASE.sub(" ", word[0])

    return re.sub(r"[^\W_]+", split, header)


def _pieces(word: str, most: int = 3) -> list[str]:
    """Return the known words, at `most` this many, that make up a longer one; none if there are no such."""
    for end in range(min(len(word), 20), 1, -1):
        if word[:end].lower() in _PIECES or re.fullmatch(r"(?i)t[12]|run[12]|\d{1,3}km?", word[:end]):
            rest = _pieces(word[end:], most - 1) if most > 1 else []
            if rest or end == len(word):
                return [word[:end], *rest]
    return []


def _words(listed: str) -> set[str]:
    return {word.strip() for word in listed.split(",")}


def _meanings(**words: str) -> dict[str, str]:
    return {word: meaning for meaning, listed in words.items() for word in sorted(_words(listed))}


LEGS = _meanings(
    swim="swim, swimming, schwimmen, natation, nat, natacion, nado, nuoto, natacao, zwemmen, zwem, plywanie",
    bike="bike, biking, cycle, cycling, rad, radfahren, velo, cyclisme, bici, bicicleta, ciclismo, bicicletta, "
    "fietsen, fiets, rower, kolarstwo, jazda na rowerze",
    run="run, running, lauf, laufen, course a pied, cap, carrera a pie, corsa, podismo, corrida, lopen, hardlopen, "
    "loop, bieg, bieganie",
)
# These mean the run only beside other legs and when nothing else does, since they are also words for the race.
RUN_OR_RACE = _words("course, carrera")
_CHANGES = _words(
    "t, tr, trans, transition, w, wz, wechsel, wechselzone, transicion, cambio, transizione, transicao, wissel, "
    "zmiana, strefa zmian"
)
TRANSITIONS = {f"{word}{space}{n}": f"t{n}" for word in _CHANGES for space in ("", " ") for n in (1, 2)}
# Where a file has several totals, the first of these counts. The empty name is a header that says only "time".
TOTALS = (
    *("chip", "net", "netto", "nett", "reel", "puce", "neto", "real", "reale", "liquido"),
    *("total", "gesamt", "gesamtzeit", "endzeit", "totale", "totaal", "eindtijd", "laczny", "calkowity"),
    *("finish", "final", "official", "result", "ziel", "zielzeit", "ergebnis", "arrivee", "officiel", "resultat"),
    *("meta", "llegada", "oficial", "resultado", "arrivo", "finale", "ufficiale", "chegada", "uitslag", "wynik"),
    *("", "overall", "gun", "gross", "clock", "brutto", "brut", "bruto", "lordo"),
)
# These may as well stand over a place or a word.
VAGUE_TOTALS = _words("overall, result, final, official, chip, real, ergebnis, resultat, resultado, uitslag, gesamt")
STARTS = _words(
    "start, wave start, startzeit, depart, heure de depart, salida, hora de salida, partenza, partida, largada, "
    "starttijd, godzina startu, startu"
)
ENDS = _words("finish, end, exit, ende, ziel, fin, sortie, meta, fine, fim, einde, koniec")
HALF_MARATHONS = _words(
    "half marathon, hm, halbmarathon, semi, semi marathon, media maraton, medio maraton, mezza maratona, "
    "meia maratona, halve marathon, polmaraton"
)
HALVES = HALF_MARATHONS | _words("half, halfway, half way, halb, mi course, media, mezza, meia, halve, polmetek")
ORDINALS = _meanings(**{"1": "first, 1st", "2": "second, 2nd", "3": "third, 3rd"})
LABELS = _meanings(
    race="race, wettbewerb, rennen, epreuve, prueba, gara, prova, wedstrijd, zawody",
    bib="bib, bib no, bib number, race no, race number, startnummer, startnr, start nr, stnr, dossard, dorsal, "
    "pettorale, peito, numer startowy, nr startowy",
    name="name, athlete, nom, nombre, nome, atleta, naam, imie i nazwisko, zawodnik",
    sex="sex, gender, m f, f m, geschlecht, m w, sexe, h f, sexo, genero, sesso, geslacht, m v, plec, k m",
    status="status, finish status, finisher status, statut, estado, stato, situacao",
)
AGES = _words("age, alter, edad, eta, idade, leeftijd, wiek")
BIRTHS = _words(
    "dob, date of birth, birth date, birthdate, birthday, born, yob, year of birth, birth year, jahrgang, jg, "
    "geburtsdatum, date de naissance, annee de naissance, fecha de nacimiento, data di nascita, data de nascimento, "
    "geboortedatum, geboortejaar, data urodzenia, rok urodzenia, rocznik"
)
# Columns that may tell an athlete's sex, age and kind.
DIVISIONS = _words(
    "field, division, div, category, cat, age group, agegroup, age category, ag, class, wave, ak, altersklasse, "
    "klasse, kategorie, categorie, categoria, escalao, faixa etaria, kategoria, kat, kategoria wiekowa"
)
ELITE = _words("elite, elites, pro, pros, professional, mpro, fpro, wpro, melite, felite, profi, elita")
# Entries that are not one athlete on foot.
APART = _words(
    "relay, relays, staffel, staffeln, relais, relevo, relevos, staffetta, estafeta, estafetas, revezamento, "
    "estafette, sztafeta, wheelchair, wheelchairs, handcycle, handbike, pushrim, rollstuhl, fauteuil, silla, "
    "carrozzina, cadeirante, rolstoel, wozek, wozki"
)
# Columns in which a word such as DNF may stand for a rank.
PLACES = _words(
    "place, pos, position, rank, overall, overall rank, pl, platz, rang, classement, clt, puesto, posicion, "
    "posizione, posicao, lugar, plaats, positie, miejsce, msc"
)
# A header with one of these words heads something other than a time from the start.
NOT_TIMES = PLACES | _words(
    "rk, pace, speed, per, kmh, kph, mph, gap, behind, diff, proj, projected, predicted, est, estimated, pb, best, "
    "points, gender, sex, division, div, cat, ruckstand, schnitt, geschwindigkeit, allure, vitesse, ecart, ritmo, "
    "velocidad, passo, velocita, distacco, velocidade, snelheid, predkosc, strata"
)
# A last column under one of these headers may be left off every row.
REMARKS = _words(
    "note, notes, comment, comments, remark, remarks, penalty, status, bemerkung, remarque, observaciones, "
    "observacoes, opmerking, uwagi"
)
# A row that starts with one of these sums up the others.
SUMMARIES = _words(
    "total, totals, grand total, sum, average, avg, mean, median, summe, durchschnitt, moyenne, promedio, totale, "
    "totaal, gemiddelde, suma, srednia, winner, course record, fastest, slowest"
)
# A row that holds only these, under the header, gives the columns' units.
UNITS = _words(
    "h mm ss, hh mm ss, mm ss, m ss, hh mm ss s, h mm ss s, mm ss s, h m s, hms, s, sec, secs, seconds, min, mins, "
    "minutes, h, hours, km, mi, miles, km h, mph, min km, min mi, min 100m, years"
)
TIME_WORDS = _words(
    "time, split, leg, duration, elapsed, zeit, zwischenzeit, temps, tiempo, parcial, tempo, frazione, tijd, czas"
)
# Words that may stand beside a checkpoint's distance without changing its meaning.
MAT_WORDS = TIME_WORDS | _words("at, mat, cp, checkpoint, segment, lap, passage, paso, passaggio, miedzyczas")
DISTANCE_WORDS = _words("distance, dist, length, distanz, distancia, distanza, afstand, dystans")

# The columns of a club's table of times, each by the first word that it has.
RUNNERS: tuple[str, ...] = (
    "runner",
    "runner name",
    "name",
    "full name",
    "athlete",
    "member",
    "laufer",
    "coureur",
    "corredor",
)
RUNNERS += ("corridore", "loper", "biegacz", *(word for word, role in LABELS.items() if role == "name"))
FORENAMES = _words("first name, firstname, forename, given name, vorname, prenom, voornaam, imie")
SURNAMES = _words("last name, lastname, surname, family name, nachname, apellidos, cognome, achternaam, nazwisko")
RACES = ("race", "race name", "event", *(word for word, role in LABELS.items() if role == "race"), "stage", "course")
# A sheet's columns with one of these words in their header are not races, whatever else it says.
DERIVED = _words(
    "pb, pr, sb, best, fastest, pace, speed, gap, behind, diff, average, avg, mean, median, predicted, estimated, "
    "est, expected, target, per, bestzeit, schnitt, allure, ritmo"
)
# These may head a race, as in Summer Handicap, or the runners' handicaps.
HANDICAPS = _words("handicap, hcap, hcp, hc, allowance, start")
# Nor is one a race if its header has only these words.
NOT_RACES = SUMMARIES | AGES | HANDICAPS | _words("points, pts, bib, rank, pos, place, races, runs, dob")
DATES = _words("date, year, season, datum, jahr, annee, fecha, ano, data, anno, jaar, rok")
# Columns that tell one of an athlete's results from another.
OCCASIONS = DATES | set(RACES) | _words("round, heat, trial, week, day, session, lap, rep")
# Columns that name the athlete, beside those for a name and a bib.
IDS = _words("athlete id, runner id, participant, participant id, competitor, competitor id, licence, license")
# Columns that may say which of a day's races a row is from, and words that name a race's length.
CONTESTS = set(RACES) | _words(
    "distance, distanz, distancia, distanza, afstand, dystans, format, type, race type, event name, contest, "
    "competition, strecke, bewerb"
)
LENGTHS = _words("sprint, supersprint, olympic, standard, half, middle, full, long, short, ironman, mini")
# In a table with a row for each split, the column that names the split.
SPLIT_NAMES = _words(
    "split, split name, checkpoint, checkpoint name, cp, mat, point, timing point, segment, leg, discipline, distance, "
    "messpunkt, punto, punkt"
)
# Keys that only gather others, in a JSON record.
GROUPS = _words("splits, times, legs, checkpoints, segments, result, results, athlete, runner, participant")

STATUSES = _meanings(
    finished="finished, finisher, finish, fin, ok, complete, completed, classified, official, im ziel, arrive, classe, "
    "finalizado, arrivato, classificato, concluiu, gefinisht, ukonczyl, ukonczyla",
    dnf="dnf, did not finish, retired, ret, otl, lap, lapped, dropped, dropped out, timed out, aufgegeben, aufg, "
    "abandon, abd, ab, hors delai, retirado, abandono, ritirato, rit, desistiu, desistente, uitgestapt, opgave, "
    "nie ukonczyl, nie ukonczyla, nu",
    dns="dns, did not start, not started, no show, no times, withdrawn, nicht gestartet, nicht angetreten, "
    "non partant, np, no presentado, no salio, non partito, nao partiu, nao largou, niet gestart, nie wystartowal, "
    "nie wystartowala",
    dq="dq, dsq, disq, disqualified, disqualifiziert, disqualifie, descalificado, desc, squalificato, sq, squal, "
    "desclassificado, desqualificado, gediskwalificeerd, diskwalificatie, dyskwalifikacja, zdyskwalifikowany",
    racing="racing, running, started, on course, in progress, active, not finished, unfinished, stopped",
)
MISSING = _words(", na, n a, nan, nat, null, none")
UNKNOWN = MISSING | _words("unknown, unk, unclear, missing, unbekannt, inconnu, desconocido")
# Matched as typed, since Na and Nan are names.
NO_NAME = {"", "-", "--", "?", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"}
ANSWERS = _meanings(
    yes="1, 1.0, 1.00, true, t, yes, y, wahr, ja, vrai, oui, verdadero, si, sí, sì, vero, verdadeiro, sim, waar, "
    "tak, prawda",
    no="0, 0.0, 0.00, false, f, no, n, falsch, nein, faux, non, falso, não, onwaar, nee, nie, fałsz",
)
SEXES = _meanings(
    M="m, male, man, men, h, mannlich, manner, herren, homme, hommes, masculin, hombre, masculino, masc, uomo, "
    "maschio, maschile, homem, mannen, heren, mezczyzna, mezczyzni",
    F="f, female, woman, women, w, weiblich, frauen, damen, femme, femmes, feminin, mujer, femenino, fem, donna, "
    "femmina, femminile, mulher, feminino, v, vrouw, vrouwen, dames, k, kobieta, kobiety",
    X="x, nb, non binary, nonbinary, divers",
)

_WHOLE = {*LEGS, *TOTALS, *STARTS, *HALVES, *LABELS, *DIVISIONS, *FORENAMES, *SURNAMES, *BIRTHS, *TIME_WORDS}
_PIECES = {word for words in (_WHOLE, PLACES, NOT_TIMES, ORDINALS, DISTANCE_WORDS) for word in words if len(word) > 2}
_PIECES |= {"number", "seconds", "minutes"}
_CAMEL_CASE = re.compile(r"(?<=[a-z])(?=[A-Z][a-z\d])|(?<=[\dA-Z])(?=[A-Z][a-z]{2})")
