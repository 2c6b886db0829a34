# frozen_string_literal: true

# Writes the Makefile by which RubyGems builds the extension with Cargo.
#
# `gem install cinetik.gem -- --with-library=PATH` installs a library that is already built instead.

require "mkmf"

root = File.expand_path("../..", __dir__)
prebuilt = with_config("library")
abort "Cinetik needs Rust's cargo on the PATH: see https://rustup.rs" unless prebuilt || find_executable("cargo")

mac = RUBY_PLATFORM.include?("darwin")
target = File.expand_path(ENV.fetch("CARGO_TARGET_DIR", "target"))
library = prebuilt || File.join(target, "release", "libcinetik_ruby.#{mac ? 'dylib' : 'so'}")
cargo = [
  "env", "RUBY=#{RbConfig.ruby}", "cargo", "rustc", "--release", "--manifest-path", File.join(root, "Cargo.toml"),
  "--target-dir", target, "--package", "cinetik-ruby", "--features", "extension",
  *(%w[-- -C link-arg=-Wl,-undefined,dynamic_lookup] if mac)
]

# RubyGems sets `sitearchdir`. Cargo's own files would take a gigabyte, so they go.
File.write("Makefile", <<~MAKEFILE)
  sitearchdir = #{RbConfig::CONFIG['sitearchdir']}

  all:
  \t#{cargo.shelljoin unless prebuilt}

  install: all
  \tmkdir -p "$(DESTDIR)$(sitearchdir)/cntk"
  \tcp #{library.shellescape} "$(DESTDIR)$(sitearchdir)/cntk/native.#{RbConfig::CONFIG['DLEXT']}"
  \trm -rf target

  clean:
  \trm -rf target
MAKEFILE
