"""The steps of a run, in order: loading, preparing, fitting or applying, labelling."""
