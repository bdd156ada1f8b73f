// Package policy reads, compares, checks and evaluates IAM policy documents.
package policy

import "encoding/json"

// Dialect names a kind of server. They differ on the wire, in what they accept and in how they evaluate.
type Dialect string

// The servers that rcadm knows.
const (
	MinIO   Dialect = "minio"
	RustFS  Dialect = "rustfs"
	Bundled Dialect = "rcadm"
)

// Version is the only version of the policy language that the servers accept.
const Version = "2012-10-17"

// Document is a policy. It is never changed once parsed.
type Document struct {
	Version    string      `json:"Version"`
	Statements []Statement `json:"Statement"`
}

// Statement is one rule of a Document.
type Statement = json.RawMessage
