# frozen_string_literal: true

module CNTK
  # Recipes for the first value of a parameter. Without a seed, each parameter takes the next of the process's.
  module Initializer
    module_function

    def constant(value = 0) = Recipe.constant(value)
    def bilinear(kernel_width, kernel_height) = Recipe.bilinear(kernel_width, kernel_height)

    # Uniform between `-scale` and `scale`.
    def uniform(scale, given_seed = nil, seed: given_seed)
      Recipe.draws("Uniform", scale, (seed unless seed == SentinelValueForAutoSelectRandomSeed))
    end

    %w[Normal TruncatedNormal Xavier GlorotUniform GlorotNormal HeUniform HeNormal].each do |distribution|
      name = distribution.gsub(/(?<=.)(?=[A-Z])/, "_").downcase
      define_method(name) do |scale = DefaultParamInitScale, output_rank: nil, filter_rank: nil, seed: nil|
        recipe = Recipe.draws(distribution, scale, (seed unless seed == SentinelValueForAutoSelectRandomSeed))
        Initializer.initializer_with_rank(recipe, output_rank:, filter_rank:)
      end
    end

    # Says how many axes are outputs, and how many a convolution's filter, where the recipe leaves that open.
    def initializer_with_rank(initializer, output_rank: nil, filter_rank: nil)
      ranks = [output_rank, filter_rank].map { _1 unless _1 == SentinelValueForInferParamInitRank }
      Convert.expect(initializer, Recipe).with_ranks(*ranks)
    end
  end
end
