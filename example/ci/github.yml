# Four shards, each with its store in the Actions cache, and one job that joins their results.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: winnow/winnow@main
        with:
          shard: ${{ matrix.shard }}/4
          args: -cover -save ${{ runner.temp }}/results/${{ matrix.shard }}.winnow ./...
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: results-${{ matrix.shard }}
          path: ${{ runner.temp }}/results
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          path: results
      - uses: winnow/winnow@main
        with:
          command: merge
          args: -junit junit.xml -coverprofile cover.out results
