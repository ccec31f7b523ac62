MAKEFLAGS += --no-print-directory

GOTESTFLAGS ?=
BASELINE ?= ../shared/baselines/kubeadm

TEST_TAGS := e2e,e2elong
VERSION = $(shell git describe --always --dirty 2>/dev/null || echo unknown)
AS_ROOT := "$(CURDIR)/scripts/as-root.sh"

# Clusters need root and most of the machine, so these tests run one package at a time.
ROOT_TEST = SLIPWAY_BUNDLE="$(CURDIR)/dist/bundle" SLIPWAY_BIN="$(CURDIR)/bin/slipway" \
	go test -exec '$(AS_ROOT)' -count=1 -p 1 $(GOTESTFLAGS)

.PHONY: build bundle demo demo-destroy test e2e e2e-long lint bench

build:
	go run ./internal/builtin/generate
	CGO_ENABLED=0 go build -tags embedded -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/slipway ./cmd/slipway

bundle:
	go run ./internal/bundlemake -o dist/bundle

demo:
	@scripts/demo.sh

demo-destroy:
	@scripts/demo.sh destroy

test:
	go test $(GOTESTFLAGS) ./...

e2e: build bundle
	$(ROOT_TEST) -tags e2e -timeout 30m -run '^TestE2E' ./host/internal/localcloud/... ./testscripts/e2e

e2e-long: build bundle
	$(ROOT_TEST) -tags $(TEST_TAGS) -timeout 120m -run '^TestLong' ./testscripts/e2e

lint:
	scripts/golangci-lint.sh run
	go vet -tags $(TEST_TAGS) ./...
	GOOS=wasip1 GOARCH=wasm go vet ./sdk/... ./plugins/...

bench: build bundle
	go run -exec '$(AS_ROOT)' ./internal/bench -slipway bin/slipway -bundle dist/bundle -baseline "$(BASELINE)"
