"""`geoatf-flow` as model folders of format 1 hold it: one path, from the paper's branches and one for memory."""
