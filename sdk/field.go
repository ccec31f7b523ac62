package sdk

import (
	"slices"

	"github.com/slipway/slipway/abi"
)

// SetField describes a list or an object that is updated in place, and compared as [abi.CompareSet] says.
func SetField(name string) abi.Field {
	return abi.Field{Name: name, Change: abi.ChangeUpdate, Compare: abi.CompareSet}
}

// SharedSetField is [SetField] for one that others write to as well, such as a resource's tags.
// Its update goes by [Unwanted], [MergeSet] or [Write.Relabel].
func SharedSetField(name string) abi.Field {
	return abi.Field{Name: name, Change: abi.ChangeUpdate, Compare: abi.CompareSharedSet}
}

// Changed reports whether a field is among those that an update must bring in line.
func Changed(changes []abi.FieldChange, field string) bool {
	return slices.ContainsFunc(changes, func(change abi.FieldChange) bool { return change.Field == field })
}
