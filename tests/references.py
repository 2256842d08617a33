"""Each measure and estimate in plain Python, straight from its definition.

Nothing here uses the package. Ratings are Fractions, so a zero is exactly zero.
"""

import math
from collections import Counter, defaultdict
from fractions import Fraction


def mean(values):
    values = list(values)
    return sum(values) / len(values)


def sd(values):
    centre = mean(values)
    return math.sqrt(mean((value - centre) ** 2 for value in values))


def over(numerator, denominator):
    return numerator / denominator if denominator else 0


def sig(z):
    return 1 / (1 + math.exp(-z))


def cos(pairs, weights=None):
    terms = list(zip(weights or [1] * len(pairs), pairs, strict=True))
    norms = sum(w * a * a for w, (a, _) in terms) * sum(w * b * b for w, (_, b) in terms)
    return over(sum(w * a * b for w, (a, b) in terms), math.sqrt(norms))


def exact(profile):
    return {y: Fraction(str(r)) for y, r in profile.items()}


class Data:
    """A trainset in x / y terms. `profiles[x]` is {y: rating}."""

    def __init__(self, trainset, user_based=True):
        xr = trainset.ur if user_based else trainset.ir
        self.profiles = [exact(dict(xr[x])) for x in range(len(xr))]
        self.of_y = defaultdict(list)
        for profile in self.profiles:
            for y, r in profile.items():
                self.of_y[y].append(r)
        self.y_mean = {y: mean(ratings) for y, ratings in self.of_y.items()}
        self.levels = {r for ratings in self.of_y.values() for r in ratings}
        self.low, self.high = (Fraction(str(bound)) for bound in trainset.rating_scale)
        self.mid, self.width = (self.low + self.high) / 2, self.high - self.low


class Pair:
    def __init__(self, data, i, j, options):
        self.data, self.i, self.j, self.options = data, i, j, options
        self.common = [y for y in i if y in j]
        self.ratings = [(i[y], j[y]) for y in self.common]
        self.c = len(self.common)
        self.jaccard = self.c / (len(i) + len(j) - self.c)

    def centred(self):
        if self.options.get("means") == "all":
            mi, mj = mean(self.i.values()), mean(self.j.values())
        else:
            mi, mj = mean(a for a, _ in self.ratings), mean(b for _, b in self.ratings)
        return [(a - mi, b - mj) for a, b in self.ratings]

    def msd(self):
        return mean((a - b) ** 2 for a, b in self.ratings)


def cosine(p):
    if p.options.get("common_ratings_only", True):
        return cos(p.ratings)
    return cos([(p.i.get(y, 0), p.j.get(y, 0)) for y in {*p.i, *p.j}])


def pearson_baseline(p):
    mu, bi, bj, by = p.options["baselines"]
    residuals = [(p.i[y] - mu - bi - by[y], p.j[y] - mu - bj - by[y]) for y in p.common]
    return cos(residuals) if p.c >= 2 else 0


def ratio_sparse(p):
    low = min(p.data.low, *p.data.levels)
    shift = 1 - low if low <= 0 else 0
    ours, theirs = ([float(r + shift) for r in x.values()] for x in (p.i, p.j))
    w = p.options.get("overlap_weight", 0.5)
    return mean(min(a, b) / max(a, b) for a in ours for b in theirs) * (1 - w + w * p.jaccard)


def adjusted_cosine(p):
    return cos([(p.i[y] - p.data.y_mean[y], p.j[y] - p.data.y_mean[y]) for y in p.common])


def variance_weighted_pearson(p):
    weights = [math.log(len(p.data.profiles) / len(p.data.of_y[y])) for y in p.common]
    return cos(p.centred(), weights)


def tmj(p):
    sides = sum(math.sqrt(sum(pair[side] ** 2 for pair in p.ratings)) for side in (0, 1))
    return p.jaccard * over(sides - math.sqrt(p.c * p.msd()), sides)


def cjacmd(p):
    ti, tj = Counter(p.i.values()), Counter(p.j.values())
    d = mean((ti[h] - tj[h]) ** 2 for h in p.data.levels) - 1 / len(p.i) - 1 / len(p.j)
    return cos(p.ratings) + p.jaccard + 1 / (1 + max(0, d))


def spearman(p):
    def rank(profile, y):
        below = sum(r < profile[y] for r in profile.values())
        equal = sum(r == profile[y] for r in profile.values())
        return below + (equal + 1) / 2 - (len(profile) + 1) / 2

    return cos([(rank(p.i, y), rank(p.j, y)) for y in p.common])


def pip(p):
    total, mid = 0, p.data.mid
    for y, (a, b) in zip(p.common, p.ratings, strict=True):
        disagree = (a - mid) * (b - mid) < 0
        proximity = (2 * p.data.width + 1 - abs(a - b) * (2 if disagree else 1)) ** 2
        impact = ((abs(a - mid) + 1) * (abs(b - mid) + 1)) ** (-1 if disagree else 1)
        m = p.data.y_mean[y]
        popularity = 1 + ((a + b) / 2 - m) ** 2 if (a - m) * (b - m) > 0 else 1
        total += proximity * impact * popularity
    return total


def nhsm(p):
    mid = p.data.mid
    pss = sum(
        (1 - sig(abs(a - b)))
        * sig(abs(a - mid) * abs(b - mid))
        * (1 - sig(abs((a + b) / 2 - p.data.y_mean[y])))
        for y, (a, b) in zip(p.common, p.ratings, strict=True)
    )
    ours, theirs = list(p.i.values()), list(p.j.values())
    habits = 1 - sig(abs(mean(ours) - mean(theirs)) * abs(sd(ours) - sd(theirs)))
    return pss * p.c / (len(ours) * len(theirs)) * habits


def bcf(p):
    def features(profile):
        values, result = list(profile.values()), Counter()
        centre, spread = mean(values), sd(values)
        for y, r in profile.items():
            for h, count in Counter(p.data.of_y[y]).items():
                result[h] += over(r - centre, spread) * math.sqrt(count / len(p.data.of_y[y]))
        return result

    fi, fj = features(p.i), features(p.j)
    return p.jaccard + sum(fi[h] * fj[h] for h in list(fi))


def log_likelihood(p):
    n, ni, nj, c = len(p.data.of_y), len(p.i), len(p.j), p.c
    cells = [(c, ni, nj), (ni - c, ni, n - nj), (nj - c, n - ni, nj)]
    cells.append((n - ni - nj + c, n - ni, n - nj))
    g2 = 2 * sum(seen * math.log(seen * n / (row * col)) for seen, row, col in cells if seen)
    return 1 - 1 / (1 + g2)


def rp3beta(p):
    alpha, beta = p.options.get("alpha", 0.7), p.options.get("beta", 0.2)
    walks = sum(len(p.data.of_y[y]) ** -alpha for y in p.common)
    return walks / (len(p.j) ** alpha * len(p.i) ** beta)


def asymmetric_cosine(p):
    alpha = p.options.get("alpha", 0.5)
    return p.c / (len(p.i) ** alpha * len(p.j) ** (1 - alpha))


def tversky(p):
    alpha, beta = p.options.get("alpha", 1), p.options.get("beta", 1)
    return over(p.c, p.c + alpha * (len(p.i) - p.c) + beta * (len(p.j) - p.c))


def bm25(p):
    k1, b = p.options.get("k1", 1.2), p.options.get("b", 0.75)
    usual = mean(sum(map(abs, profile.values())) for profile in p.data.profiles) or 1

    def weight(profile, y):
        norm = 1 - b + b * sum(map(abs, profile.values())) / usual
        idf = math.log(len(p.data.profiles) / (1 + len(p.data.of_y[y])))
        return over(profile[y] * (k1 + 1), k1 * norm + abs(profile[y])) * idf

    return sum(weight(p.i, y) * weight(p.j, y) for y in p.common)


MEASURES = {
    "cosine": cosine,
    "msd": lambda p: 1 / (p.msd() + 1),
    "pearson": lambda p: cos(p.centred()),
    "pearson_baseline": pearson_baseline,
    "ratio_sparse": ratio_sparse,
    "adjusted_cosine": adjusted_cosine,
    "jaccard": lambda p: p.jaccard,
    "variance_weighted_pearson": variance_weighted_pearson,
    "binary_cosine": lambda p: p.c / math.sqrt(len(p.i) * len(p.j)),
    "tmj": tmj,
    "cjacmd": cjacmd,
    "spearman": spearman,
    "constrained_pearson": lambda p: cos([(a - p.data.mid, b - p.data.mid) for a, b in p.ratings]),
    "dice": lambda p: 2 * p.c / (len(p.i) + len(p.j)),
    "jmsd": lambda p: p.jaccard * over(p.data.width**2 - p.msd(), p.data.width**2),
    "pip": pip,
    "nhsm": nhsm,
    "bcf": bcf,
    "log_likelihood": log_likelihood,
    "rp3beta": rp3beta,
    "asymmetric_cosine": asymmetric_cosine,
    "tversky": tversky,
    "bm25": bm25,
}
NEED_NO_OVERLAP = {"ratio_sparse", "cjacmd", "bcf"}


def similarity(data, i, j, options):
    """Of two profiles, under these sim_options."""
    name, p = options["name"], Pair(data, i, j, options)
    if p.c < options.get("min_support", int(name not in NEED_NO_OVERLAP)):
        return 0
    if p.c == 0 and name not in {*NEED_NO_OVERLAP, "log_likelihood"}:
        return 0
    sim = MEASURES[name](p)
    if shrinkage := options.get("shrinkage", 100 * (name == "pearson_baseline")):
        sim *= (p.c - 1) / (p.c - 1 + shrinkage) if p.c > 1 else 0
    if significance := options.get("significance"):
        sim *= min(p.c, significance) / significance
    return float(sim)


def matrix(trainset, options, bx=None, by=None):
    data = Data(trainset, options.get("user_based", True))
    n = len(data.profiles)
    sim = [[1.0] * n for _ in range(n)]
    for i in range(n):
        for j in set(range(n)) - {i}:
            baselines = None if bx is None else (trainset.global_mean, bx[i], bx[j], by)
            sim[i][j] = similarity(
                data, data.profiles[i], data.profiles[j], {**options, "baselines": baselines}
            )
    return sim


def nearest(sims, k, skip=None):
    """The k largest positive entries of a row as (index, sim), ties to the earlier."""
    positive = [(x, sim) for x, sim in enumerate(sims) if sim > 0 and x != skip]
    return sorted(positive, key=lambda entry: -entry[1])[:k]


def weighted_deviation(votes, k, damping):
    """sum(sim * dev) / (sum(sim) + damping) over the top k of (sim, dev); None without any."""
    top = [votes[place] for place, _ in nearest([sim for sim, _ in votes], k)]
    return sum(s * dev for s, dev in top) / (sum(s for s, _ in top) + damping) if top else None


def feature_cosine(features, i, j):
    """From a frame with one row for each id, whose cells are values or lists of them."""
    sets = {
        raw_id: {
            (column, value)
            for column, cell in row.items()
            for value in (cell if isinstance(cell, list) else [cell])
        }
        for raw_id, row in features.to_dict("index").items()
    }

    def square(shared):
        counts = (sum(feature in own for own in sets.values()) for feature in shared)
        return sum(math.log(len(sets) / count) ** 2 for count in counts)

    first, second = sets.get(i, set()), sets.get(j, set())
    return square(first & second) / (math.sqrt(square(first) * square(second)) or 1)
