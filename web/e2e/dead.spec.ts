import { expect, expectAccessible, markup, test } from "./fixtures";
import { chain, divide, press, rowsOf, steps } from "./flows";

test("dead letters are read, redriven and dropped, and a drop takes only those that were there when it was asked for", async ({
  page,
  ordo,
}) => {
  const letters = async () => (await ordo.call("GET", "/api/bus/dead")).letters;
  await ordo.apply(chain("share", steps.read, divide("ROUTE"), steps.write));
  await ordo.apply(chain("other", steps.read, divide("ROUTE"), steps.write));
  for (const memo of [markup, "second", "third"]) await ordo.publish("In/a/b/c", `{"n":0,"memo":${JSON.stringify(memo)},"far":1e999}`);
  await expect.poll(letters).toHaveLength(6);
  await page.goto("/#/dead");
  const [rows, panel, dialog] = [rowsOf(page, "Dead letters"), page.getByRole("complementary"), page.getByRole("dialog")];
  await page.getByRole("combobox", { name: "Workflow" }).selectOption({ label: "share (3)" });
  await expect(rows).toHaveCount(3);
  await rows.first().getByRole("link").press("Enter");
  await expect(panel).toContainText(/by zero.*<img src=x/s);
  await expect(panel.getByRole("link", { name: "Why" })).toHaveAttribute("href", /^#\/why\/\d+$/);
  await expectAccessible(page);

  await ordo.apply(chain("share", steps.read, ["divide", "MAPPER", { mapping: { memo: "payload.memo" } }], steps.write));
  await page.keyboard.press("Tab");
  await expect(panel.getByRole("button", { name: "Redrive" })).toBeFocused();
  await page.keyboard.press("Enter");
  await expect(rows).toHaveCount(2);
  await rows.filter({ hasText: "second" }).getByRole("checkbox").check();
  await press(page, "Drop 1…");
  await press(dialog, "Drop");
  await expect(rows).toHaveText([/third/]);

  await page.getByRole("combobox", { name: "Workflow" }).selectOption("");
  await expect(rows).toHaveCount(4);
  await press(page, "Drop all…");
  await ordo.publish("In/a/b/c", { n: 0, memo: "later" });
  await expect.poll(letters).toHaveLength(5);
  await press(dialog, "Drop");
  await expect(rows).toHaveText([/later/]);

  await ordo.run("delete", "other");
  await press(page, "Redrive all…");
  await press(dialog, "Redrive");
  await expect(page.getByText(/1 was refused. There is no workflow/)).toBeVisible();
});
