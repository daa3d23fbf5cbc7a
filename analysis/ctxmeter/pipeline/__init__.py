"""Recording a call and rewriting a request, for every front end."""
