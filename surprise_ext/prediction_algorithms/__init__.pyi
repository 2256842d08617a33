from surprise import NMF as NMF
from surprise import SVD as SVD
from surprise import BaselineOnly as BaselineOnly
from surprise import CoClustering as CoClustering
from surprise import NormalPredictor as NormalPredictor
from surprise import Prediction as Prediction
from surprise import PredictionImpossible as PredictionImpossible
from surprise import SlopeOne as SlopeOne
from surprise import SVDpp as SVDpp

from .._model.bases import AlgoBase as AlgoBase
from ..knns import KNNBaseline as KNNBaseline
from ..knns import KNNBasic as KNNBasic
from ..knns import KNNWithMeans as KNNWithMeans
from ..knns import KNNWithZScore as KNNWithZScore
