from .._model.bases import AlgoBase as AlgoBase
