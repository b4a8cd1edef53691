"""The smoke-test harness behind smoketest.sh: a pytest plugin with one item for each target."""
