# Extra flags for go test, such as: make test TESTFLAGS='-race -run Lease'
TESTFLAGS ?=
# Flags for the benchmarks, such as: make bench BENCHFLAGS='-only get,observe'; -h lists them.
BENCHFLAGS ?=

# What make dist and make image build.
VERSION    ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS  ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE      ?= hotkey:latest
IMAGE_ARCH ?= $(shell go env GOARCH)
BUILDER    ?= docker build
# What make cross compiles for.
CROSS      ?= windows/amd64 darwin/arm64 linux/386 linux/arm

# Tools are installed here when first needed, so that they stay out of go.mod.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS):$(PATH)

buf                := github.com/bufbuild/buf/cmd/buf@v1.75.0
golangci-lint      := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
grpcurl            := github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.4
protoc-gen-go      := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
protoc-gen-go-grpc := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

MODULES := $(sort $(dir $(shell find . -name '.?*' -prune -o -name testdata -prune -o -name go.mod -print)))

# Runs a command in every module, and fails at the end if it failed in any.
in-modules = @status=0; for module in $(MODULES); do echo "$$module: $(1)"; (cd $$module && $(1)) || status=1; done; exit $$status

.PHONY: help bench build cross dist image demo test node-clients faults lint proto tidy FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/hotkey
	go build -o bin/hotkey ./cmd/hotkey

cross: ## Check that the binary, the SDK and nodetest compile for Windows, macOS and 32 bits
	@for platform in $(CROSS); do echo $$platform; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./cmd/... ./client/... ./node/... || exit; done

dist: ## Build archives for Linux and macOS, with checksums, in dist/
	deploy/dist.sh '$(VERSION)' $(PLATFORMS)

image: PLATFORMS = linux/$(IMAGE_ARCH)
image: dist ## Build the container image; BUILDER may be 'podman build' or 'buildah build'
	$(BUILDER) --platform linux/$(IMAGE_ARCH) --build-arg TARGETARCH=$(IMAGE_ARCH) -f deploy/Dockerfile -t '$(IMAGE)' dist

demo: ## Run three nodes and a flash sale
	go run ./cmd/hotkey dev --demo

test: ## Test every module; TESTFLAGS adds flags
	$(call in-modules,go test $(TESTFLAGS) ./...)
	@for program in redis-server valkey-server nutcracker node python3 curl grpcurl prometheus promtool chromium; do \
		command -v $$program >/dev/null || echo "Skipped the tests that need $$program: it is not on the PATH."; done
	@ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || command -v initdb >/dev/null || echo "Skipped the tests that need PostgreSQL: it is not installed."
	@/usr/bin/python3 -c 'import redis' 2>/dev/null || echo "Skipped the tests of redis-py: python3-redis is not installed."
	@test -d compat/testdata/node_modules || echo "Skipped the tests of ioredis and node-redis: run 'make node-clients'."

node-clients: ## Install the npm packages that the tests run through the proxy
	npm ci --prefix compat/testdata --ignore-scripts --no-audit --no-fund

faults: ## Kill, pause and partition real processes, on Linux; TESTFLAGS=-short is quicker
	go test -C internal/testkit/faults -v -count 1 -parallel 3 -timeout 20m -faults $(TESTFLAGS)

bench: build ## Measure hotkey beside its peers; BENCHFLAGS adds flags
	go build -C bench -o ../bin/bench .
	@bin/bench $(BENCHFLAGS)

lint: tool-buf tool-golangci-lint ## Check formatting, Go code and .proto files
	.tools/buf lint
	$(call in-modules,go vet ./...)
	$(call in-modules,'$(TOOLS)/golangci-lint' run ./...)

proto: tool-buf tool-protoc-gen-go tool-protoc-gen-go-grpc ## Generate Go from the .proto files
	.tools/buf build
	find proto -name '*.pb.go' -delete
	.tools/buf generate

tidy: ## Tidy every go.mod
	$(call in-modules,go mod tidy)

# Installs a tool unless its pinned version is there.
tool-%: FORCE
	@test -x .tools/$* && grep -qsxF '$($*)' .tools/$*.version || { \
		echo 'installing $($*)' && GOBIN='$(TOOLS)' go install '$($*)' && echo '$($*)' > .tools/$*.version; }
