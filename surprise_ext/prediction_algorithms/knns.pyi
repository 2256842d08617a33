from .._model.bases import SymmetricAlgo as SymmetricAlgo
from ..knns import KNNBaseline as KNNBaseline
from ..knns import KNNBasic as KNNBasic
from ..knns import KNNWithMeans as KNNWithMeans
from ..knns import KNNWithZScore as KNNWithZScore
