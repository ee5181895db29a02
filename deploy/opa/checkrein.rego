# An example policy for OPA in place of checkrein's own rules:
#
#   opa run --server --skip-version-check --addr 127.0.0.1:8181 deploy/opa/checkrein.rego
#   checkrein serve --sidecar http://127.0.0.1:8181
package checkrein

denials["no-deletes"] := "Ask a person to delete it." if {
	some tool in input.calls
	startswith(tool, "delete_")
}

denials["no-pushing"] := "Open a pull request instead." if {
	some action in input.actions
	action.kind == "run"
	regex.match(`(^|/)git$`, action.target)
	"push" in action.arguments
}

questions["big-refunds"] := "A refund this large needs a person." if {
	input.tool == "refund"
	not small_amount
}

questions["on_doubt"] := "The call cannot be checked." if {
	some action in input.actions
	action.kind == "doubt"
}

small_amount if {
	is_number(input.args.amount)
	input.args.amount <= 100
}

result(verdict, found) := {
	"verdict": verdict,
	"rules": object.keys(found),
	"reason": concat(" ", {reason | some reason in found}),
}

decision := result("deny", denials) if {
	count(denials) > 0
} else := result("ask", questions) if {
	count(questions) > 0
} else := {"verdict": "allow"}
