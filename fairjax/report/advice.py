"""The sentences of an answer that say what to call next. The command line has its own for each, naming its options."""

CHECK_CURVE = "The intervals take the model's curve as true; plot_curves() shows how well it fits."
GIVE_PRESENT = "To see the present course beside it, fit one race's results, or give its distances as present=."
LIST_FLAGS = "The timer can list them with fairjax.pacing.review()."
LIST_PROJECTED = "project() gives them all."
LIST_RUNNERS = "runners() gives them all."
