from surprise import NMF as NMF
from surprise import SVD as SVD
from surprise import SVDpp as SVDpp
