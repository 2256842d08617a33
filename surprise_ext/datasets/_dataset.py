"""A Surprise Dataset from ratings that are already parsed."""

from typing import Any

import pandas as pd
from surprise import Dataset, Reader

RawRating = tuple[Any, Any, float, Any]  # user, item, rating, timestamp


def dataset_of(raw_ratings: list[RawRating], reader: Reader) -> Dataset:
    # Surprise builds a Dataset only from a file or, row by row, from a DataFrame.
    data = Dataset.load_from_df(pd.DataFrame(), reader)
    del data.df
    data.raw_ratings = raw_ratings
    return data
