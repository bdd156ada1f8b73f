package policy

import (
	"strings"

	"golang.org/x/mod/semver"
)

// Release is the version that a RustFS server reports, such as "1.0.0-beta.8". Empty means a current one.
type Release string

// The first releases of RustFS without a fault that changes who may do what.
const (
	// VersionReadsChecked is the first that asks for s3:GetObjectVersion, not s3:GetObject, when a version is read.
	VersionReadsChecked Release = "1.0.0-beta.11"
	// KeysScoped is the first in which only root may make a key for another user.
	KeysScoped Release = "1.0.0-beta.11"
	// SetsFixed is the first that does not swap ForAnyValue and ForAllValues on negated operators.
	SetsFixed Release = "1.0.0-beta.12"
	// requestTagsSeen is the first that tells policies the tags of an upload.
	requestTagsSeen Release = "1.0.0-beta.12"
	// AssumeRoleDenyOnly is the first in which sts:AssumeRole needs no Allow.
	AssumeRoleDenyOnly Release = "1.0.0-rc.1"
	// DatesFixed is the first that does not compare dates the wrong way round.
	DatesFixed Release = "1.0.0-rc.3"
)

// lacksKey reports whether the release is from before RustFS had a condition key.
func (r Release) lacksKey(key string) bool {
	key = canonicalKey(baseKey(key))
	return key == "s3:versionid" && r.Before("1.0.0-rc.1") || key == "s3:object-lock-mode" && r.Before("1.0.0-rc.2")
}

// Valid reports whether r can be compared with other releases.
func (r Release) Valid() bool { return semver.IsValid(r.semantic()) }

// Before reports whether r is known to be older than other.
func (r Release) Before(other Release) bool {
	return r != "" && r.Valid() && semver.Compare(r.semantic(), other.semantic()) < 0
}

func (r Release) semantic() string {
	// A preview of beta.10 is spelt beta.10-preview.1, which would sort after every numbered beta.
	version, _, _ := strings.Cut(strings.TrimPrefix(string(r), "v"), "-preview")
	return "v" + version
}

// swapsSets reports whether the server negates a quantified test, where it should quantify the negated one.
func swapsSets(dialect Dialect, release Release) bool {
	return dialect == MinIO || dialect == RustFS && release.Before(SetsFixed)
}

// DependsOnRelease reports whether some release of RustFS misreads the document, so that CheckRelease needs to know which.
func (d *Document) DependsOnRelease() bool {
	if d == nil {
		return false
	}
	for _, statement := range d.Statements {
		for _, condition := range statement.Conditions {
			if op := parseOperator(condition.Operator); op.ordersDates() || op.negatesSet() || isRequestTag(condition.Key) {
				return true
			}
		}
	}
	return false
}

func isRequestTag(key string) bool { return strings.HasPrefix(key, "s3:RequestObjectTag") }

func (op operator) ordersDates() bool {
	return op.kind == kindDate && op.ordering != op.ordering.reversed()
}

func (op operator) negatesSet() bool {
	return op.kind == kindString && op.negated && op.quantifier != unquantified
}
