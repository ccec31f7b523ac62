package state

import (
	"strings"
	"testing"
)

func TestLocations(t *testing.T) {
	for text, want := range map[string]string{
		"s3://bucket":                  "s3://bucket",
		"S3://bucket/a b/%2F/":         "s3://bucket/a b/%2F",
		"kubernetes://ops/prod.state/": "kubernetes://ops/prod.state",
		"kubernetes://ops/prod?context=arn:aws:eks:r:1:cluster/a": "kubernetes://ops/prod?context=arn%3Aaws%3Aeks%3Ar%3A1%3Acluster%2Fa",
	} {
		got, err := ParseLocation(text)
		if err != nil || Open(got, Options{}).String() != want || must(ParseLocation(want)) != got {
			t.Errorf("%s is %#v, %v; want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "is empty", "gs://bucket": "no such kind", "s3://": "bucket's name", "s3:///prod": "bucket's name",
		"s3://key:hunter2@bucket": "no login", "s3://host:9000/bucket": "AWS_ENDPOINT_URL_S3", "s3://bucket?region=x": "options",
		"s3://bucket/a//b": "plain path", "s3://bucket/../b": "plain path", "s3://bucket/a\n": "plain path",
		"kubernetes://ops": "name for a Secret", "kubernetes://ops/a/b": "name for a Secret", "kubernetes://Ops/a": "namespace",
		"kubernetes://u:hunter2@ops/a": "of the form", "kubernetes://ops/a?contex=b": "only option", "kubernetes://ops/a?context=": "only option",
	} {
		_, err := ParseLocation(text)
		if expectError(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}
