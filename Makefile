MAKEFLAGS += --no-print-directory

GOTESTFLAGS ?=
FUZZTIME ?= 1m
BASELINE ?= ../shared/baselines/kubeadm
SPECS ?= ../shared/specs
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
# For `make dist`, such as linux/amd64. The default is all.
SYSTEMS :=

# Only the command line sets these, since `make live` costs money.
PROVIDER :=
PLACE :=
PRIVATE :=

TEST_TAGS := e2e,e2elong,conformance,live
STANDIN := testscripts/standin
VERSION = $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
AS_ROOT := "$(CURDIR)/scripts/as-root.sh"

# The packages that have tests behind a build tag.
tagged = $(sort $(dir $(shell grep -rlE --include='*_test.go' '^//go:build.* $(1)( |$$)' ./cmd ./host ./internal ./plugins ./sdk ./testscripts)))

# These tests need most of the machine, so they run one package at a time.
BUILT_TEST = SLIPWAY_BIN="$(CURDIR)/bin/slipway" go test -count=1 -p 1 $(GOTESTFLAGS)
ROOT_TEST = SLIPWAY_BUNDLE="$(CURDIR)/dist/bundle" SLIPWAY_SIMULATED_BUNDLE="$(CURDIR)/dist/simulated" \
	$(BUILT_TEST) -exec '$(AS_ROOT)'

.PHONY: builtin build install dist cgroup2 bundle bundle-simulated demo demo-destroy picture generate test fuzz conformance e2e e2e-long live lint bench

builtin:
	go run ./internal/builtin/generate

build: builtin
	CGO_ENABLED=0 go build -tags embedded -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o bin/slipway ./cmd/slipway

install: build
	mkdir -p "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/slipway "$(DESTDIR)$(PREFIX)/bin/slipway"
	@case ":$$PATH:" in *":$(PREFIX)/bin:"*) ;; *) echo "$(PREFIX)/bin is not on your PATH; add it there" >&2 ;; esac

dist: builtin
	go run ./internal/dist -version '$(VERSION)' -o dist/release $(SYSTEMS)

bundle:
	go run ./internal/bundlemake -o dist/bundle

bundle-simulated:
	go run ./internal/bundlemake -o dist/bundle -simulated dist/simulated

demo:
	@scripts/demo.sh

demo-destroy:
	@scripts/demo.sh destroy

picture: build bundle
	scripts/picture.sh

# The schemas come first, since a baseline is made from them.
generate:
	go run ./internal/abischema
	SLIPWAY_GENERATE=1 go test -count=1 -run '^TestGenerated' ./internal/compat ./cmd/slipway ./host/internal/spec ./host/internal/capability ./host/internal/fleet

test:
	go test $(GOTESTFLAGS) ./...

# Left alone, Go spends up to a minute on shrinking each input that reaches new code.
fuzz:
	@grep -rEo --include='*_test.go' '^func Fuzz\w+' host internal | sed -E 's|/[^/]+:func | |' | while read -r dir name; do \
		echo "$$dir $$name"; go test -run '^$$' -fuzz "^$$name\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x -parallel 1 "./$$dir" || exit 1; \
	done

conformance: build bundle
	go run ./internal/moto/install
	SLIPWAY_SPECS="$$(cd "$(SPECS)" && pwd)" SLIPWAY_BUNDLE="$(CURDIR)/dist/bundle" \
		$(BUILT_TEST) -tags conformance -timeout 40m -run '^TestConformance' $(call tagged,conformance)

e2e: build bundle-simulated
	CGO_ENABLED=0 go test -C $(STANDIN) -trimpath ./...
	minio="$$(go run ./internal/minio/install)" && SLIPWAY_MINIO="$$minio" \
		$(ROOT_TEST) -tags e2e -timeout 30m -run '^TestE2E' $(call tagged,e2e)

e2e-long: build bundle-simulated
	go mod download
	moto="$$(go run ./internal/moto/install)" && ccm="$$(go run ./internal/awsccm/install)" && minio="$$(go run ./internal/minio/install)" && \
		SLIPWAY_MOTO="$$moto" SLIPWAY_AWS_CCM="$$ccm" SLIPWAY_MINIO="$$minio" SLIPWAY_MODULES="$$(go env GOMODCACHE)" \
		$(ROOT_TEST) -tags e2e,e2elong,embedded -timeout 180m -run '^TestLong' $(call tagged,e2elong)

cgroup2: build bundle
	$(AS_ROOT) scripts/cgroup2.sh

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
