MAKEFLAGS += --no-print-directory

GOTESTFLAGS ?=
BASELINE ?= ../shared/baselines/kubeadm
SPECS ?= ../shared/specs

# Only the command line sets these, since `make live` costs money.
PROVIDER :=
PLACE :=
PRIVATE :=

TEST_TAGS := e2e,e2elong,conformance,live
STANDIN := testscripts/standin
VERSION = $(shell git describe --always --dirty 2>/dev/null || echo unknown)
AS_ROOT := "$(CURDIR)/scripts/as-root.sh"

# The packages that have tests behind a build tag.
tagged = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build.* $(1)( |$$)' ./cmd ./host ./internal ./plugins ./sdk ./testscripts)))

# These tests need most of the machine, so they run one package at a time.
BUILT_TEST = SLIPWAY_BIN="$(CURDIR)/bin/slipway" go test -count=1 -p 1 $(GOTESTFLAGS)
ROOT_TEST = SLIPWAY_BUNDLE="$(CURDIR)/dist/bundle" SLIPWAY_SIMULATED_BUNDLE="$(CURDIR)/dist/simulated" \
	$(BUILT_TEST) -exec '$(AS_ROOT)'

.PHONY: build bundle bundle-simulated demo demo-destroy test conformance e2e e2e-long live lint bench

build:
	go run ./internal/builtin/generate
	CGO_ENABLED=0 go build -tags embedded -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/slipway ./cmd/slipway

bundle:
	go run ./internal/bundlemake -o dist/bundle

bundle-simulated:
	go run ./internal/bundlemake -o dist/bundle -simulated dist/simulated

demo:
	@scripts/demo.sh

demo-destroy:
	@scripts/demo.sh destroy

test:
	go test $(GOTESTFLAGS) ./...

conformance: build bundle
	go run ./internal/moto/install
	SLIPWAY_SPECS="$$(cd "$(SPECS)" && pwd)" SLIPWAY_BUNDLE="$(CURDIR)/dist/bundle" \
		$(BUILT_TEST) -tags conformance -timeout 40m -run '^TestConformance' $(call tagged,conformance)

e2e: build bundle-simulated
	CGO_ENABLED=0 go test -C $(STANDIN) -trimpath ./...
	minio="$$(go run ./internal/minio/install)" && SLIPWAY_MINIO="$$minio" \
		$(ROOT_TEST) -tags e2e -timeout 30m -run '^TestE2E' $(call tagged,e2e)

e2e-long: build bundle-simulated
	moto="$$(go run ./internal/moto/install)" && ccm="$$(go run ./internal/awsccm/install)" && minio="$$(go run ./internal/minio/install)" && \
		SLIPWAY_MOTO="$$moto" SLIPWAY_AWS_CCM="$$ccm" SLIPWAY_MINIO="$$minio" \
		$(ROOT_TEST) -tags e2e,e2elong,embedded -timeout 180m -run '^TestLong' $(call tagged,e2elong)

live:
	@test -n "$(PROVIDER)" || { echo 'this makes machines that cost money; name the cloud, as in `make live PROVIDER=hetzner`' >&2; exit 1; }
	$(MAKE) build
	SLIPWAY_BIN="$(CURDIR)/bin/slipway" SLIPWAY_LIVE_PROVIDER="$(PROVIDER)" SLIPWAY_LIVE_PLACE="$(PLACE)" SLIPWAY_LIVE_PRIVATE="$(PRIVATE)" \
		go test -C testscripts/live -tags live -count=1 -timeout 0 -v -run '^TestLive$$'

lint:
	scripts/golangci-lint.sh run
	go vet -tags $(TEST_TAGS) ./...
	LINT_MODULE=$(STANDIN) CGO_ENABLED=0 GOFLAGS=-trimpath scripts/golangci-lint.sh run
	CGO_ENABLED=0 go vet -C $(STANDIN) -trimpath ./...
	GOOS=wasip1 GOARCH=wasm go vet ./sdk/... ./plugins/... ./internal/scaffold/acme

bench: build bundle
	go run -exec '$(AS_ROOT)' ./internal/bench -slipway bin/slipway -bundle dist/bundle -baseline "$(BASELINE)"
