from surprise.dataset import DatasetAutoFolds as DatasetAutoFolds
from surprise.dataset import DatasetUserFolds as DatasetUserFolds

from ._data.dataset import Dataset as Dataset
