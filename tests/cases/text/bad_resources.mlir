// RUN: ! opt --split-input-file
{-# dialect_resources: { builtin: { short: "0x01" } } #-}
// -----
{-# dialect_resources: { builtin: { odd_alignment: "0x03000000" } } #-}
// -----
{-# dialect_resources: { builtin: { odd_length: "0x040000001" } } #-}
// -----
{-# dialect_resources: { builtin: { not_hex: "0x040000000g" } } #-}
