package kube

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Deployed is the status of a helm release that is in.
const Deployed = "deployed"

// maxRevision bounds what one of helm's records unpacks to.
const maxRevision = 256 << 20

// Release is a helm release, as the Secrets that helm keeps tell of it.
type Release struct {
	// Status and Labels are those of its last revision.
	Status string
	Labels map[string]string
	// Working is the last revision that was ever deployed, if any.
	Working Revision
}

// Revision is what one installation or upgrade was made from.
type Revision struct {
	Chart, Version, Description string
	Values                      map[string]any
}

// Releases lists the releases of all namespaces by "namespace/name". Only those that read chooses have Working.
func (c *Client) Releases(ctx context.Context, read func(id string) bool) (map[string]Release, error) {
	records, err := c.helmRecords(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing helm's releases: %w", err)
	}
	number := func(record metav1.PartialObjectMetadata) int {
		n, _ := strconv.Atoi(record.Labels["version"])
		return n
	}
	slices.SortFunc(records, func(a, b metav1.PartialObjectMetadata) int { return number(b) - number(a) })
	releases := map[string]Release{}
	for _, record := range records {
		id, status := record.Namespace+"/"+record.Labels["name"], record.Labels["status"]
		release, seen := releases[id]
		if !seen {
			release = Release{Status: status, Labels: record.Labels}
		}
		if release.Working.Chart == "" && (status == Deployed || status == "superseded") && read(id) {
			if release.Working, err = c.revision(ctx, record.ObjectMeta); err != nil {
				return nil, fmt.Errorf("reading the Secret %s/%s: %w", record.Namespace, record.Name, err)
			}
		}
		releases[id] = release
	}
	return releases, nil
}

// helmRecords asks for the metadata alone, since each record holds a whole chart.
func (c *Client) helmRecords(ctx context.Context) (records []metav1.PartialObjectMetadata, err error) {
	for next := ""; ; {
		data, err := send(ctx, c.request(http.MethodGet).Resource("secrets").
			SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").
			Param("labelSelector", "owner=helm").Param("limit", "500").Param("continue", next))
		var page metav1.PartialObjectMetadataList
		if err == nil {
			err = json.Unmarshal(data, &page)
		}
		if records, next = append(records, page.Items...), page.Continue; err != nil || next == "" {
			return records, err
		}
	}
}

func (c *Client) revision(ctx context.Context, record metav1.ObjectMeta) (Revision, error) {
	var secret corev1.Secret
	if err := c.request(http.MethodGet).Namespace(record.Namespace).Resource("secrets").Name(record.Name).Do(ctx).Into(&secret); err != nil {
		return Revision{}, err
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(secret.Data["release"])))
	if err != nil {
		return Revision{}, err
	}
	var stored struct {
		Info  struct{ Description string }
		Chart struct {
			Metadata struct{ Name, Version string }
		}
		Config map[string]any
	}
	err = json.NewDecoder(io.LimitReader(unzipped, maxRevision)).Decode(&stored)
	return Revision{stored.Chart.Metadata.Name, stored.Chart.Metadata.Version, stored.Info.Description, stored.Config}, err
}
