# frozen_string_literal: true

Gem::Specification.new do |gem|
  gem.name = "cinetik"
  gem.version = File.read(File.join(__dir__, "Cargo.toml"))[/^version = "(.+)"/, 1]
  gem.summary = "Neural networks with CNTK's model of sequences, on a compiler written in Rust"
  gem.description = "Trains and runs neural networks under the names of the ruby-cntk gem: require \"cntk\"."
  gem.authors = ["The Cinetik contributors"]
  gem.licenses = ["MIT", "Apache-2.0"]
  gem.required_ruby_version = ">= 3.1"
  gem.requirements = ["Rust 1.90 or later", "libclang"]

  # Installing compiles the engine, so the gem holds the whole Cargo workspace.
  patterns = %w[
    Cargo.toml Cargo.lock LICENSE-* README.md docs/ruby.md src/**/* crates/**/* examples/*.rs examples/{data,ruby}/*
    ruby/{ext,lib}/**/*.rb
  ]
  gem.files = Dir.glob(patterns, base: __dir__).select { File.file?(File.join(__dir__, _1)) }
  gem.require_paths = ["ruby/lib"]
  gem.extensions = ["ruby/ext/extconf.rb"]
end
