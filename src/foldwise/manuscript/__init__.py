"""The paper. Each job records its `Study`, and one manuscript is written from any list of those."""
