package wire

import (
	"encoding/json"
	"net/http"
)

// ImportIAMWithReport is ImportIAM on the route where MinIO, too, says which entries failed.
var ImportIAMWithReport = Operation[Raw, ImportOutcome]{Method: http.MethodPut, Path: "import-iam-v2"}

// ImportOutcome is the part of an import's report that says what was not written.
type ImportOutcome struct {
	// Failed is keyed by section: users, userPolicies and so on.
	Failed map[string][]ImportFailure `json:"failed"`
}

// ImportFailure is one entry that was not written.
type ImportFailure struct {
	Name string `json:"name"`
	// Error is a string from RustFS and an empty object from MinIO.
	Error json.RawMessage `json:"error"`
}
