# frozen_string_literal: true

begin
  require "numo/narray"
rescue LoadError
  # Nested Arrays and packed Strings serve without it.
end

require "set"
require "cntk/native"

%w[
  constants inspection convert
  nd_shape axis device_descriptor numbers nd_array_view nd_mask value dictionary
  operators variable function passes initializer table ops layers
  schedules learner trainer training_session minibatch minibatch_source
  communicator distributed_learner swig_names
].each { |file| require_relative "cntk/#{file}" }

# Cinetik's Ruby interface, with the names of the ruby-cntk gem.
module CNTK
  private_constant :Native, :Convert, :Inspection, :Table, :Cell, :Numbers
end
