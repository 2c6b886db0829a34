# Builds the wheels and the source distribution, trains with each, and on a tag drafts a release that holds them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04 }
          - { name: linux-arm64, runner: ubuntu-24.04-arm }
          - { name: macos-x86_64, runner: macos-15-intel }
          - { name: macos-arm64, runner: macos-15 }
          - { name: windows-x86_64, runner: windows-2025 }
          - { name: windows-arm64, runner: windows-11-arm }
          - { name: source, runner: ubuntu-24.04 }
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      # One wheel serves Python 3.10 and later.
      - uses: PyO3/maturin-action@v1
        with:
          command: ${{ matrix.name == 'source' && 'sdist' || 'build' }}
          args: --out dist ${{ matrix.name != 'source' && '--release --locked' || '' }}
          manylinux: 2_28
      - name: Open the files of earlier releases, and train on from their checkpoints
        run: |
          python -m pip install pytest dist/*
          python -m pytest python/tests/releases
          cinetik inspect python/tests/releases/0.1.0/tagger.model
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
