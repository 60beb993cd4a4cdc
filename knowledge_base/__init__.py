"""Benchmark records, and the model that ranks designs from them. Designs are plain data here."""

from knowledge_base.ranking import Prediction, Ranker, portfolio
from knowledge_base.records import SHIPPED, KnowledgeError, Records

__all__ = ["SHIPPED", "KnowledgeError", "Prediction", "Ranker", "Records", "portfolio"]
