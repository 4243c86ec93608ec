"""What can be chosen. Apart from the rest, so that the command line can name them without loading numpy."""

from enum import StrEnum

# Of viewing, before a probe. The papers' 30 s is longer than most ads.
WINDOW_SECONDS = 10


class Method(StrEnum):
    IVT = "ivt"
    ENGBERT_KLIEGL = "engbert-kliegl"


class FeatureSet(StrEnum):
    HUTT = "hutt"  # 57 global features
    LOCALITY = "locality"  # Hutt's 81
    ZHAO = "zhao"  # 37, and 7 for each area: 58 with three
    VAN_DIJK = "van-dijk"  # 10


class Model(StrEnum):
    NAIVE_BAYES = "naive-bayes"
    BAYES_NET = "bayes-net"
    LOGISTIC = "logistic"
    SVM = "svm"


class Balance(StrEnum):
    WEIGHTS = "weights"
    SMOTE = "smote"


class Splits(StrEnum):
    EACH_PERSON = "each-person"  # Zhao's
    REPEATED = "repeated"  # Hutt's: a third of the people, 15 times
