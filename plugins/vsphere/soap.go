package main

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/slipway/slipway/abi"
	"github.com/slipway/slipway/sdk"
)

// vCenter refuses an element that is out of its schema's order, so the order of
// the fields in every request's struct matters.

const vcenter = "vcenter"

// ref is a managed object's reference.
type ref struct {
	Type string `xml:"type,attr" json:"type" select:"@type"`
	ID   string `xml:",chardata" json:"id" select:"."`
}

const (
	typeFolder = "Folder"
	typeTask   = "Task"
	typeVM     = "VirtualMachine"
)

// The objects that every vCenter has under these names.
var (
	serviceInstance   = ref{"ServiceInstance", "ServiceInstance"}
	propertyCollector = ref{"PropertyCollector", "propertyCollector"}
	searchIndex       = ref{"SearchIndex", "SearchIndex"}
	volumeManager     = ref{"CnsVolumeManager", "cns-volume-manager"}
)

// method begins every request.
type method struct {
	This ref `xml:"_this"`
}

// envelope encodes a call. The methods of Cloud Native Storage have a service of their own.
func envelope(name string, arguments any) (sdk.Request, error) {
	path, space := "/sdk", "urn:vim25"
	if strings.HasPrefix(name, "Cns") {
		path, space = "/vsanHealth", "urn:vsan"
	}
	var body strings.Builder
	body.WriteString(xml.Header + `<soapenv:Envelope xmlns:soapenv="http://schemas.xmlsoap.org/soap/envelope/"` +
		` xmlns:xsd="http://www.w3.org/2001/XMLSchema" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><soapenv:Body>`)
	err := xml.NewEncoder(&body).EncodeElement(arguments, xml.StartElement{Name: xml.Name{Space: space, Local: name}})
	body.WriteString("</soapenv:Body></soapenv:Envelope>")
	return sdk.Request{Method: "POST", URL: path, Body: []byte(body.String())}, err
}

// call returns what a method does, or the zero T if that is nothing.
func call[T any](name string, arguments any) (T, error) {
	type response struct {
		Value T `select:"returnval"`
	}
	// The path has the method's name, so the struct that gives it is made here.
	reply := reflect.New(reflect.StructOf([]reflect.StructField{{
		Name: "Response", Type: reflect.TypeFor[*response](), Tag: reflect.StructTag(`select:"Body/` + name + `Response"`),
	}}))
	var refusal fault
	api := sdk.API{Endpoint: vcenter, Explain: func(r sdk.Response, err *abi.Error) {
		if refusal = readFault(r.Body); refusal != (fault{}) {
			*err = *refusal.explain(name)
		}
	}}
	req, err := envelope(name, arguments)
	if err == nil {
		err = api.Select(req, abi.FormatXML, reply.Interface())
	}
	var none T
	got, _ := reply.Elem().Field(0).Interface().(*response)
	switch {
	case refusal != (fault{}):
		return none, faultError{refusal.Type, err}
	case err != nil:
		return none, err
	case got == nil:
		return none, sdk.Retry("%s: the reply is not vCenter's", name)
	}
	return got.Value, nil
}

// start calls a method that returns a task, and returns that task's ID.
func start(name string, arguments any) (string, error) {
	task, err := call[ref](name, arguments)
	if err == nil && task.ID == "" {
		err = sdk.Retry("%s: vCenter named no task", name)
	}
	return task.ID, err
}

// fault is why a call or a task has failed.
type fault struct {
	Type    string `select:"fault/@xsi:type"`
	Message string `select:"localizedMessage"`
	// Privilege is the one that a NoPermission lacks.
	Privilege string `select:"fault/privilegeId"`
}

const (
	faultDuplicate  = "DuplicateName"
	faultGone       = "ManagedObjectNotFound"
	faultPowerState = "InvalidPowerState"
)

// readFault returns the zero fault for any other body, such as a proxy's.
func readFault(body []byte) fault {
	var reply struct {
		Message string `xml:"Body>Fault>faultstring"`
		Detail  struct {
			Cause struct {
				XMLName   xml.Name
				Type      string `xml:"http://www.w3.org/2001/XMLSchema-instance type,attr"`
				Privilege string `xml:"privilegeId"`
			} `xml:",any"`
		} `xml:"Body>Fault>detail"`
	}
	if xml.Unmarshal(body, &reply) != nil {
		return fault{}
	}
	cause := reply.Detail.Cause
	return fault{cmp.Or(localName(cause.Type), strings.TrimSuffix(cause.XMLName.Local, "Fault")), reply.Message, cause.Privilege}
}

// localName drops the prefix that a service other than /sdk may give a type, as in "vim25:NotFound".
func localName(kind string) string { return kind[strings.LastIndexByte(kind, ':')+1:] }

// explain classes the fault of what is being done.
func (f fault) explain(doing string) *abi.Error {
	err := &abi.Error{
		Class: abi.ErrorFatal, Message: fmt.Sprintf("%s: %s (%s)", doing, cmp.Or(f.Message, "vCenter gave no reason"), f.Type),
		Mend: "correct that in the cluster file or in vCenter, and try again",
	}
	switch {
	case f.Type == "NoPermission":
		err.Class, err.Mend = abi.ErrorForbidden, "give the user the privilege "+cmp.Or(f.Privilege, "for that")
	case f.Type == "NoDiskSpace", strings.HasPrefix(f.Type, "Insufficient"):
		err.Class, err.Mend = abi.ErrorCapacity, "make room, or choose another datastore or resource pool, and apply again"
	case f.Type == "TaskInProgress", f.Type == "ConcurrentAccess", f.Type == "HostCommunication", f.Type == "RequestCanceled",
		f.Type == "SystemError", f.Type == "NotAuthenticated":
		err.Class, err.Mend = abi.ErrorRetry, ""
	}
	return err
}

type faultError struct {
	kind string
	error
}

func (e faultError) Unwrap() error { return e.error }

// faultOf returns the type of the fault with which vCenter has refused a call, if it has.
func faultOf(err error) string {
	refusal, _ := errors.AsType[faultError](err)
	return refusal.kind
}
