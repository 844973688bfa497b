def submit(page, verb, **fields):
    dialog = page.get_by_role("dialog").last
    for name, text in fields.items():
        dialog.locator(f"[name={name}]").fill(text)
    dialog.get_by_role("button", name=verb, exact=True).click()
