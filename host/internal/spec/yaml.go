package spec

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	stream "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/host/internal/plaintext"
)

// yamlDocuments returns, as JSON, each document of a text that is not empty.
func yamlDocuments(text []byte) (documents []json.RawMessage, err error) {
	reader := stream.NewYAMLReader(bufio.NewReader(bytes.NewReader(plaintext.Decode(text))))
	for n := 1; ; n++ {
		document, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err == nil && !json.Valid(document) {
			document, err = yaml.YAMLToJSON(document)
		}
		if err != nil {
			return nil, fmt.Errorf("in document %d, %s", n, strings.Join(strings.Fields(err.Error()), " "))
		}
		if string(bytes.TrimSpace(document)) != "null" {
			documents = append(documents, document)
		}
	}
}
