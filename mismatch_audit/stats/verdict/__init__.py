"""The verdict: permutation tests of whether two splits come from one distribution."""
