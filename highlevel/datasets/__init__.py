"""Small, well-known data sets. Each `load_data()` returns `(x_train, y_train), (x_test, y_test)`.

`digits` ships with the package. The others are found on this machine, or downloaded once.
"""

from highlevel.datasets import (
    boston_housing,
    california_housing,
    cifar10,
    cifar100,
    digits,
    fashion_mnist,
    imdb,
    mnist,
    reuters,
)

# fmt: off
__all__ = [
    "boston_housing", "california_housing", "cifar10", "cifar100", "digits", "fashion_mnist",
    "imdb", "mnist", "reuters",
]
# fmt: on
