"""Benchmark records, and the model that ranks designs from them. Designs are plain data here."""

from knowledge_base.ranking import Expected, Neighbour, Prediction, Ranker, Run, portfolio
from knowledge_base.records import SHIPPED, KnowledgeError, Records

__all__ = ["SHIPPED", "Expected", "KnowledgeError", "Neighbour", "Prediction", "Ranker", "Records", "Run", "portfolio"]
