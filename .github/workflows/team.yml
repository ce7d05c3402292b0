# The slow tests: the story on real servers, the faults, Ray and DDP.
name: team

on:
  push:
    branches: [main]
    paths: &inputs
      - src/affetto/**
      - tests/team/**
      - tests/team_*.py
      - constraints.txt
      - .github/workflows/**
  pull_request:
    paths: *inputs
  schedule:
    - cron: "43 4 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: team-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    name: Test a team's set-up
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@11bd71901bbe5b1630ceea73d27597364c9af683 # v4.2.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a26af69be951a213d495a4c3e4e4022e16d87065 # v5.6.0
        with:
          python-version: "3.11"
      - name: Install PostgreSQL, SeaweedFS and actionlint
        run: |
          sudo apt-get update && sudo apt-get install --yes postgresql
          "$CONDA/bin/conda" create --yes --prefix "$RUNNER_TEMP/tools" \
            --override-channels --channel conda-forge seaweedfs actionlint
      - run: PATH="$PATH:$RUNNER_TEMP/tools/bin" make test-team
