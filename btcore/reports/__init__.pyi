from .writing import plot as plot
from .writing import report_files as report_files
from .writing import save_figures as save_figures
from .writing import write_report as write_report
