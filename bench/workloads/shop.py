"""A Django shop that serves REQUESTS requests on THREADS threads, and prints the seconds that they took."""
import json
import sys
import threading
import time
import zlib

import django
from django.conf import settings

settings.configure(
    ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="not one",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "file:shop?mode=memory&cache=shared"}},
    MIDDLEWARE=[f"django.middleware.{name}Middleware" for name in
                ("security.Security", "gzip.GZip", "common.Common", "csrf.CsrfView", "http.ConditionalGet")],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates"}])
django.setup()

from django.db import connection, models  # noqa: E402
from django.http import HttpResponse, JsonResponse  # noqa: E402
from django.template import engines  # noqa: E402
from django.test import Client  # noqa: E402
from django.urls import path  # noqa: E402


class Product(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=40)
    price = models.DecimalField(max_digits=8, decimal_places=2)

    class Meta:
        app_label = "shop"


PAGE = engines["django"].from_string("""<table>{% for product in products %}<tr class="{% cycle 'odd' 'even' %}">
<td><a href="{% url 'product' product.id %}">{{ product.name|title }}</a><td>{{ product.price|floatformat:2 }}
{% endfor %}</table>""")


def listing(request):
    return HttpResponse(PAGE.render({"products": Product.objects.filter(price__gt=3).order_by("-price")[:20]}))


def product(request, number):
    return JsonResponse(Product.objects.values().get(id=number))


urlpatterns = [path("", listing), path("product/<int:number>", product, name="product")]


def visit(count):
    client = Client(HTTP_ACCEPT_ENCODING="gzip")
    for number in range(1, count // 2 + 1):
        assert b"<table>" in zlib.decompress(client.get("/").content, 31)
        assert json.loads(client.get(f"/product/{number % 99 + 1}").content)["name"]


def main(requests, thread_count):
    with connection.schema_editor() as editor:
        editor.create_model(Product)
    Product.objects.bulk_create(Product(name=f"thing {number}", price=number % 50) for number in range(200))
    visit(2)
    threads = [threading.Thread(target=visit, args=[requests // thread_count]) for _ in range(thread_count)]
    start = time.perf_counter()
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    print("seconds", time.perf_counter() - start)


main(*map(int, sys.argv[1:]))
