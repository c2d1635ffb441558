package node

// MostBuiltBytes bounds what a node puts together for one message, as it does an expression's value.
const MostBuiltBytes = 128 << 20

// Budget counts what a node has put together for one message. Each of many options may repeat the
// whole input, and the limit on payloads is checked only once that memory has been taken.
type Budget int

// Spend adds to the count, and fails past MostBuiltBytes. what names the parts, as in "the headers".
func (b *Budget) Spend(bytes int, what string) error {
	if *b += Budget(bytes); *b > MostBuiltBytes {
		return overBudget(what)
	}
	return nil
}

// overBudget is apart so that Spend is inlined.
func overBudget(what string) error {
	return PayloadTooLarge.Errorf("%s would take more than %d MiB; split the message first, or use less of it", what, MostBuiltBytes>>20)
}
