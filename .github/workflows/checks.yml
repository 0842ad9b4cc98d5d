name: checks

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

env:
  UV_PYTHON: "3.11"

jobs:
  sessions:
    runs-on: ubuntu-latest
    outputs:
      quick: ${{ steps.list.outputs.quick }}
      slow: ${{ steps.list.outputs.slow }}
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - id: list
        run: |
          names() { uv run --only-group nox nox --list --json "$@" | jq -c 'map(.session)'; }
          echo "quick=$(names -t cpu -p 3.11 3.13)" >> "$GITHUB_OUTPUT"
          echo "slow=$(names -s lowest installs platforms cpu-3.12 cpu-3.14)" >> "$GITHUB_OUTPUT"

  static:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with: { enable-cache: true, cache-suffix: static }
      - run: uv run --only-group nox nox -s lint types site example

  quick:
    needs: sessions
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        session: ${{ fromJSON(needs.sessions.outputs.quick) }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with: { enable-cache: true, cache-suffix: "${{ matrix.session }}" }
      - run: uv run --only-group nox nox -s "${{ matrix.session }}" -- --cov --cov-report=xml
      - uses: actions/upload-artifact@v4
        with:
          name: coverage ${{ matrix.os }} ${{ matrix.session }}
          path: coverage.xml

  # Real weights, and the README's demo on a real photo.
  online:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with: { enable-cache: true, cache-suffix: online }
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface/hub
          key: weights-${{ hashFiles('packages/encoders/src/heritage_encoders/runtime/networks.toml') }}
      - run: uv run heritage-survey demo
      - run: uv run --only-group nox nox -s online

  # Name your runner's label in the repository variable GPU_RUNNER. Pull requests never reach it.
  gpu:
    if: vars.GPU_RUNNER != '' && github.event_name != 'pull_request'
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 60
    env:
      HERITAGE_REQUIRE_GPU: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uv run --only-group nox nox -t gpu

  slow:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    needs: sessions
    strategy:
      fail-fast: false
      matrix:
        session: ${{ fromJSON(needs.sessions.outputs.slow) }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uv run --only-group nox nox -s "${{ matrix.session }}"

  wheels:
    if: github.ref_type == 'tag'
    needs: [static, quick, online]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
      - run: uv run --only-group nox nox -s wheels
      - uses: actions/upload-artifact@v4
        with:
          name: wheels
          path: dist/
