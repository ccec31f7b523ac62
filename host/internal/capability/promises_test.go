package capability

import (
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/slipway/slipway/internal/compat"
)

func TestGeneratedTrace(t *testing.T) {
	schema, err := jsonschema.For[traceLine](nil)
	if err != nil {
		t.Fatal(err)
	}
	compat.Promises(t, "trace", compat.Output("$", schema))
}
