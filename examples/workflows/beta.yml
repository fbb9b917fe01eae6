# Copy this to .github/workflows/, and replace OWNER with the account that holds your copy of cratequake.
name: Rust beta

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  beta:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          submodules: recursive
          persist-credentials: false

      - id: quake
        uses: OWNER/cratequake@main
        with:
          start: stable
          end: beta
          mode: test

      - if: ${{ !cancelled() && steps.quake.outputs.report != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: cratequake-report
          path: ${{ steps.quake.outputs.report }}
