"""Tables and pages made from run folders alone. Nothing here imports TensorFlow."""

from tf_debleu.reports.run_report import score_table, write_report

__all__ = ["score_table", "write_report"]
