"""Many areas or communities on Dask. The name leaves `gridlens.fleet` to the function.

The client reads every input and writes every result. Workers only compute, so they need neither its file system nor
its credentials, and one that outlives a killed run can harm nothing.
"""
