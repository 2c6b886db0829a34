# frozen_string_literal: true

module CNTK
  # Defines `<prefix>_<name>` as the place of each name in the list, as CNTK numbers them.
  enumerate = ->(prefix, names) { names.each_with_index { |name, n| const_set("#{prefix}_#{name}", n) if name } }
  enumerate.("DataType", [:Unknown, :Float, :Double, nil, :Float16, :Int8, :Int16])
  enumerate.("StorageFormat", %i[Dense SparseCSC SparseBlockCol])
  enumerate.("DeviceKind", %i[CPU GPU])
  enumerate.("MaskKind", %i[Invalid Valid SequenceBegin])
  enumerate.("VariableKind", %i[Input Output Parameter Constant Placeholder])
  enumerate.("ParameterCloningMethod", %i[Share Clone Freeze])
  enumerate.("PoolingType", %i[Max Average])

  # ruby-cntk has these as methods, and CNTK as constants.
  {
    DefaultParamInitScale: 1,
    DefaultParamInitOutputRank: 1,
    DefaultParamInitFilterRank: 0,
    SentinelValueForInferParamInitRank: 2**31 - 1,
    SentinelValueForAutoSelectRandomSeed: 2**64 - 3
  }.each do |name, value|
    const_set(name, value)
    define_singleton_method(name) { value }
  end
end
