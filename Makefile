.PHONY: run test test-external lint bench

# A finding is a result of the campaign, not a failure of the build.
run:
	@scripts/install-opencl
	cargo build --release --locked
	target/release/clshake fuzz --time 10s --first || [ $$? -eq 1 ]

test:
	@scripts/install-opencl --headers
	cargo test --workspace --locked

lint:
	cargo fmt --all --check
	cargo fmt --manifest-path fuzz/Cargo.toml --check
	cargo clippy --workspace --all-targets --locked -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml --all-targets --locked -- -D warnings

bench:
	@scripts/install-opencl --headers
	cargo bench --bench power -- $(ARGS)

# These need more than `make test` installs; each script says what.
test-external:
	cargo build --release --locked
	tests/external/deqp-runner target/release/clshake
	tests/external/slurm target/release/clshake
	tests/external/install
