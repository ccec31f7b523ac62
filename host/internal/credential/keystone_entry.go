package credential

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"sigs.k8s.io/yaml"

	"github.com/slipway/slipway/host/internal/outside"
)

// keystoneEntry is one cloud of a clouds.yaml. secure is nil unless a secure.yaml adds to it.
type keystoneEntry struct {
	name           string
	clouds, secure []byte
}

func (e keystoneEntry) parse(w outside.World, caFile string) (gophercloud.AuthOptions, gophercloud.EndpointOpts, *tls.Config, error) {
	if !w.IsComputer() {
		return e.parseConfined(w, caFile)
	}
	options := []clouds.ParseOption{clouds.WithCloudName(e.name), clouds.WithCloudsYAML(bytes.NewReader(e.clouds)), clouds.WithCACertPath(caFile)}
	if e.secure != nil {
		options = append(options, clouds.WithSecureYAML(bytes.NewReader(e.secure)))
	}
	return clouds.Parse(options...)
}

// confinedCloud is what counts of a tenant's entry.
type confinedCloud struct {
	Auth         clouds.AuthInfo `json:"auth"`
	Profile      string          `json:"profile,omitempty"`
	Cloud        string          `json:"cloud,omitempty"`
	Region       string          `json:"region_name,omitempty"`
	Interface    string          `json:"interface,omitempty"`
	EndpointType string          `json:"endpoint_type,omitempty"`
	Verify       *bool           `json:"verify,omitempty"`
	Cert         string          `json:"cert,omitempty"`
	Key          string          `json:"key,omitempty"`
}

// parseConfined stands in for [clouds.Parse], which cannot be kept from reading this process's variables and files.
func (e keystoneEntry) parseConfined(w outside.World, caFile string) (auth gophercloud.AuthOptions, place gophercloud.EndpointOpts, secure *tls.Config, err error) {
	var cloud confinedCloud
	for _, text := range [][]byte{e.clouds, e.secure} {
		var file struct{ Clouds map[string]confinedCloud }
		if err := yaml.Unmarshal(text, &file); err != nil {
			return auth, place, nil, err
		}
		set, _ := json.Marshal(file.Clouds[e.name]) // it has just been decoded
		_ = json.Unmarshal(set, &cloud)
	}
	if cloud.Profile+cloud.Cloud != "" {
		return auth, place, nil, errors.New("it names a profile, and a controller reads no clouds-public.yaml")
	}
	a := cloud.Auth
	auth = gophercloud.AuthOptions{
		IdentityEndpoint: a.AuthURL, Username: a.Username, UserID: a.UserID, Password: a.Password, TokenID: a.Token,
		DomainID: cmp.Or(a.UserDomainID, a.DomainID), DomainName: cmp.Or(a.UserDomainName, a.DomainName), TenantID: a.ProjectID, TenantName: a.ProjectName,
		ApplicationCredentialID: a.ApplicationCredentialID, ApplicationCredentialName: a.ApplicationCredentialName, ApplicationCredentialSecret: a.ApplicationCredentialSecret,
	}
	switch {
	case a.TrustID != "":
		auth.Scope = &gophercloud.AuthScope{TrustID: a.TrustID}
	case a.ProjectID != "":
		auth.Scope = &gophercloud.AuthScope{ProjectID: a.ProjectID}
	case a.ProjectName != "":
		auth.Scope = &gophercloud.AuthScope{ProjectName: a.ProjectName, DomainID: cmp.Or(a.ProjectDomainID, a.DomainID), DomainName: cmp.Or(a.ProjectDomainName, a.DomainName)}
	}
	place = gophercloud.EndpointOpts{Region: cmp.Or(w.Setting("OS_REGION_NAME"), cloud.Region), Availability: gophercloud.AvailabilityPublic}
	if name := strings.TrimSuffix(cmp.Or(w.Setting("OS_INTERFACE"), cloud.EndpointType, cloud.Interface), "URL"); name == "internal" || name == "admin" {
		place.Availability = gophercloud.Availability(name)
	}

	secure = &tls.Config{InsecureSkipVerify: cloud.Verify != nil && !*cloud.Verify} // which the caller refuses
	if caFile != "" {
		if _, secure.RootCAs, err = readCA(w, caFile, "cacert"); err != nil {
			return auth, place, nil, err
		}
	}
	certFile, keyFile := cmp.Or(w.Setting("OS_CERT"), cloud.Cert), cmp.Or(w.Setting("OS_KEY"), cloud.Key)
	if (certFile == "") != (keyFile == "") {
		return auth, place, nil, errors.New("a client certificate needs both cert and key")
	} else if certFile != "" {
		cert, noCert := w.ReadFile(certFile)
		key, noKey := w.ReadFile(keyFile)
		pair, bad := tls.X509KeyPair(cert, key)
		secure.Certificates, err = []tls.Certificate{pair}, cmp.Or(noCert, noKey, bad)
	}
	return auth, place, secure, err
}
