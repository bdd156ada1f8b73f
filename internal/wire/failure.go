package wire

import (
	"encoding/json"
	"encoding/xml"
	"net/http"

	"github.com/rcadm/rcadm/pkg/iam"
)

// Protocol is one of the APIs that the bundled server speaks. Each has its own form of error.
type Protocol int

// The protocols.
const (
	S3 Protocol = iota
	STS
	MinIOAdmin
	RustFSAdmin
)

// Failure is an error as a protocol spells it.
type Failure struct {
	Status  int
	Code    string
	Message string
}

// FailureOf spells an error so that the protocol's stock clients understand it.
func FailureOf(protocol Protocol, err *iam.Error) Failure {
	status, code := sharedSpelling(err.Code)
	if protocol == MinIOAdmin {
		status, code = minioSpelling(err.Code, status, code)
	}
	if protocol == STS {
		status, code = stsSpelling(err.Code, status, code)
	}
	return Failure{status, code, err.Message}
}

func sharedSpelling(code iam.Code) (int, string) {
	switch code {
	case iam.InvalidAccessKeyLength, iam.MalformedPolicy:
		return http.StatusBadRequest, string(code)
	case iam.TooLarge:
		return http.StatusBadRequest, "EntityTooLarge"
	case iam.UnknownAccessKey, iam.KeyDisabled:
		return http.StatusForbidden, "InvalidAccessKeyId"
	case iam.WrongSecret:
		return http.StatusForbidden, "SignatureDoesNotMatch"
	case iam.ClockSkew:
		return http.StatusForbidden, "RequestTimeTooSkewed"
	case iam.InvalidToken:
		return http.StatusForbidden, "InvalidTokenId"
	case iam.Expired:
		return http.StatusForbidden, "ExpiredToken"
	}
	switch code.Kind() {
	case iam.ErrInvalid:
		return http.StatusBadRequest, "InvalidArgument"
	case iam.ErrRefused:
		return http.StatusForbidden, "AccessDenied"
	case iam.ErrNotFound:
		return http.StatusNotFound, "NoSuchResource"
	case iam.ErrConflict:
		return http.StatusConflict, string(code)
	case iam.ErrUnsupported:
		return http.StatusNotImplemented, "NotImplemented"
	case iam.ErrUnreachable:
		return http.StatusServiceUnavailable, "ServiceUnavailable"
	default:
		return http.StatusInternalServerError, "InternalError"
	}
}

func minioSpelling(code iam.Code, status int, shared string) (int, string) {
	switch code {
	case iam.InvalidInput:
		return status, "XMinioAdminInvalidArgument"
	case iam.MalformedPolicy:
		return status, "XMinioMalformedIAMPolicy"
	case iam.NoSuchUser, iam.NoSuchGroup, iam.NoSuchPolicy:
		return status, "XMinioAdmin" + string(code)
	case iam.NoSuchServiceAccount:
		return status, "XMinioInvalidIAMCredentials"
	case iam.PolicyInUse:
		return http.StatusBadRequest, "XMinioIAMPolicyInUse"
	case iam.GroupNotEmpty:
		return http.StatusBadRequest, "XMinioAdminGroupNotEmpty"
	default:
		return status, shared
	}
}

func stsSpelling(code iam.Code, status int, shared string) (int, string) {
	switch code {
	case iam.InvalidInput, iam.TooLarge:
		return status, "InvalidParameterValue"
	case iam.MalformedPolicy:
		return status, "MalformedPolicyDocument"
	case iam.UnknownAccessKey, iam.KeyDisabled:
		return status, "InvalidClientTokenId"
	default:
		return status, shared
	}
}

// Encode returns the body of the failure and its content type.
func (f Failure) Encode(protocol Protocol, requestID string) (body []byte, contentType string) {
	// Structures of strings always encode.
	type detail struct {
		XMLName   xml.Name `json:"-" xml:"Error"`
		Type      string   `json:"-" xml:",omitempty"`
		Code      string
		Message   string
		RequestID string `json:"RequestId" xml:"RequestId,omitempty"`
	}
	switch protocol {
	case MinIOAdmin:
		body, _ = json.Marshal(detail{Code: f.Code, Message: f.Message, RequestID: requestID})
		return body, "application/json"
	case STS:
		culprit := "Sender"
		if f.Status >= http.StatusInternalServerError {
			culprit = "Receiver"
		}
		body, _ = xml.Marshal(struct {
			XMLName   xml.Name
			Namespace string `xml:"xmlns,attr"`
			Error     detail
			RequestID string `xml:"RequestId"`
		}{xml.Name{Local: "ErrorResponse"}, stsNamespace, detail{Type: culprit, Code: f.Code, Message: f.Message}, requestID})
	default:
		body, _ = xml.Marshal(detail{Code: f.Code, Message: f.Message, RequestID: requestID})
	}
	return append([]byte(xml.Header), body...), "application/xml"
}
