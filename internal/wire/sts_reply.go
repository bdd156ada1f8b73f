package wire

import (
	"encoding/xml"
	"time"
)

// STSVersion is the only version of the STS API.
const STSVersion = "2011-06-15"

const stsNamespace = "https://sts.amazonaws.com/doc/" + STSVersion + "/"

// STSResult holds what any STS action returns. Each leaves the other actions' fields empty.
type STSResult struct {
	XMLName         xml.Name
	Credentials     *STSCredentials `xml:",omitempty"`
	AssumedRoleUser *STSRoleUser    `xml:",omitempty"`
	// Subject is for AssumeRoleWithWebIdentity, and AssumedUser for AssumeRoleWithCustomToken.
	Subject     string `xml:"SubjectFromWebIdentityToken,omitempty"`
	AssumedUser string `xml:",omitempty"`
	// These three are for GetCallerIdentity.
	ARN     string `xml:"Arn,omitempty"`
	UserID  string `xml:"UserId,omitempty"`
	Account string `xml:",omitempty"`
}

// STSCredentials is a session.
type STSCredentials struct {
	AccessKey    string `xml:"AccessKeyId"`
	SecretKey    string `xml:"SecretAccessKey"`
	SessionToken string
	Expiration   time.Time
}

// STSRoleUser names a session as AWS would.
type STSRoleUser struct {
	ARN string `xml:"Arn"`
	ID  string `xml:"AssumedRoleId"`
}

// Encode returns the whole reply to an action.
func (r STSResult) Encode(action, requestID string) ([]byte, error) {
	r.XMLName = xml.Name{Local: action + "Result"}
	return xml.Marshal(struct {
		XMLName   xml.Name
		Namespace string `xml:"xmlns,attr"`
		Result    STSResult
		RequestID string `xml:"ResponseMetadata>RequestId"`
	}{xml.Name{Local: action + "Response"}, stsNamespace, r, requestID})
}
