name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  URL: ${{ github.server_url }}/${{ github.repository }}

jobs:
  build:
    strategy:
      matrix:
        include:
          # The system that the functions run on, and so its glibc.
          - { runner: ubuntu-24.04, container: "amazonlinux:2023", arch: x86_64 }
          - { runner: ubuntu-24.04-arm, container: "amazonlinux:2023", arch: arm64 }
          - { runner: macos-15-intel }
          - { runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 60
    steps:
      - if: matrix.container
        run: dnf install -y binutils findutils gcc git gzip tar zip && git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@1.95.0
      - run: scripts/install-tools release && cargo build --locked --release --bin eks-vigil
      - name: The tag is the version
        run: test "$(target/release/eks-vigil --version)" = "eks-vigil ${GITHUB_REF_NAME#v}"
      - run: PATH="$PWD/.tools/bin:$PATH" scripts/package-command "$URL" release target/release/eks-vigil
      - if: matrix.arch
        run: scripts/package --arch "$ARCH" && mv dist/*.tar.gz release
        env:
          ARCH: ${{ matrix.arch }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: release
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: actions/download-artifact@v4
        with:
          path: release
          merge-multiple: true
      - run: scripts/install-tools release && PATH="$PWD/.tools/bin:$PATH" scripts/package-command "$URL" release
      - name: The RBAC, for Argo CD and Flux to apply by its URL
        run: cp infra/kubernetes/rbac.yaml release
      - run: cd release && sha256sum -- *.tar.gz *.sh *.rb rbac.yaml >SHA256SUMS
      - run: sed "s|@URL@|$URL|g; s|@REPOSITORY@|$GITHUB_REPOSITORY|g; s|@TAG@|$GITHUB_REF_NAME|g" .github/release-notes.md >notes.md
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md -- release/*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
