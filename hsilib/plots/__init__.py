"""Maps, curves and tables, and the one way to save them."""

from hsilib.plots.curves import confusion_figure, difference_figure, histories, sweep_figure
from hsilib.plots.maps import class_colours, class_legend, false_colour, label_maps, result_maps, show_labels
from hsilib.plots.save import leave_out, save_figure, save_table, show, show_saved, show_table

__all__ = [
    "class_colours",
    "class_legend",
    "confusion_figure",
    "difference_figure",
    "false_colour",
    "histories",
    "label_maps",
    "leave_out",
    "result_maps",
    "save_figure",
    "save_table",
    "show",
    "show_labels",
    "show_saved",
    "show_table",
    "sweep_figure",
]
